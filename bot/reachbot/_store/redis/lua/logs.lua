-- A log is a stream whose ids are its seqs, and a hash with its bounds. Each page of 256 seqs has an index, a hash from
-- a tag to one byte for each entry that has it: small, quick to intersect, and dropped whole when its page is trimmed.
local PAGE = 256

local function bounds(log) return prefix .. 'log:' .. log end
local function entries(log) return prefix .. 'entries:' .. log end
local function index(log, page) return prefix .. 'tags:' .. log .. ':' .. page end
local function page_of(seq) return math.floor(seq / PAGE) end

local function span(log)
  local trimmed, last = unpack(call('HMGET', bounds(log), 'trimmed', 'last'))
  return tonumber(trimmed) or 0, tonumber(last) or 0
end

local function entry_at(log, seq)
  return call('XRANGE', entries(log), seq, seq)[1]
end

local function read_entry()
  return {log = arg(), body = arg(), packed = arg(), tags = rows(1)}
end

local function insert(entry, seq, at)
  call('XADD', entries(entry.log), seq, 'at', at, 'body', entry.body, 'tags', entry.packed)
  local page, offset = index(entry.log, page_of(seq)), string.char(seq % PAGE)
  for _, tag in ipairs(entry.tags) do
    call('HSET', page, tag[1], (call('HGET', page, tag[1]) or '') .. offset)
  end
end

local function append(entry)
  local key = bounds(entry.log)
  local last, first_at, last_at = unpack(call('HMGET', key, 'last', 'first_at', 'last_at'))
  local seq, at = (last or 0) + 1, math.max(now, last_at or 0) -- times never go back, so that seq_at can bisect
  call('HSET', key, 'last', seq, 'first_at', first_at or at, 'last_at', at)
  insert(entry, seq, at)
end

local function offsets_with(tags, page)
  local lists, shared = call('HMGET', page, unpack(tags)), {}
  for _, list in ipairs(lists) do
    if not list then return shared end
  end
  table.sort(lists, function(a, b) return #a < #b end)
  local shortest, find, sub = lists[1], string.find, string.sub
  for i = 1, #shortest do
    local offset, n = sub(shortest, i, i), 2
    while lists[n] and find(lists[n], offset, 1, true) do n = n + 1 end
    if not lists[n] then shared[#shared + 1] = offset:byte() end
  end
  return shared
end

-- Does a bounded amount of work. Returns what it found, and the seq to go on from if there may be more.
function ops.read()
  local log, after, before, limit, step = arg(), number(), number(), math.min(number(), 500), number()
  local tags, trimmed, last = {unpack(ARGV, cursor + 1)}, span(log)
  local low, high, found = math.max(after, trimmed) + 1, math.min(before - 1, last), {}
  if low > high then return {found, false} end
  local from, to = low, high
  if step < 0 then from, to = high, low end
  if #tags == 0 then
    found = call(step < 0 and 'XREVRANGE' or 'XRANGE', entries(log), from, to, 'COUNT', limit)
    return {found, #found == limit and from + step * (limit - 1)}
  end
  for page = page_of(from), page_of(to), step do
    if math.abs(page - page_of(from)) == 128 then return {found, page * PAGE + (step < 0 and PAGE or -1)} end
    local offsets = offsets_with(tags, index(log, page))
    for i = 1, #offsets do
      local seq = page * PAGE + offsets[step < 0 and #offsets + 1 - i or i]
      if seq >= low and seq <= high then found[#found + 1] = entry_at(log, seq) end
      if #found == limit then return {found, seq} end
    end
  end
  return {found, false}
end

function ops.seq_at()
  local log, at = arg(), number()
  if at <= (tonumber(call('HGET', bounds(log), 'first_at')) or at) then return 0 end
  local low, high = span(log)
  while low < high do
    local middle = math.ceil((low + high) / 2)
    if tonumber(entry_at(log, middle)[2][2]) < at then low = middle else high = middle - 1 end
  end
  return low
end

function ops.trim()
  local log, wanted = arg(), number()
  local trimmed, last = span(log)
  local through = math.min(wanted, last, trimmed + 20 * PAGE)
  if through <= trimmed then return false end
  call('XTRIM', entries(log), 'MINID', through + 1)
  call('HSET', bounds(log), 'trimmed', through)
  for page = page_of(trimmed), through == last and page_of(last) or page_of(through + 1) - 1 do
    call('UNLINK', index(log, page))
  end
  return through < math.min(wanted, last)
end

function ops.load_entry()
  local seq, at = number(), arg()
  insert(read_entry(), seq, at)
end
