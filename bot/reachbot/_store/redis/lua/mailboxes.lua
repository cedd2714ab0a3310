-- A mailbox is a hash: items p<n> with due times d<n>, from `head` to `tail`. While it is ready or claimed it has an
-- entry in its queue's stream, which the consumer group hands out once and holds as pending until the claim ends.
-- `later` has the due time of each mailbox that waits, and the lease's end of each one that is claimed.
local GROUP = 'workers'

local function mailbox(queue, key) return prefix .. 'mailbox:' .. queue .. ':' .. key end
local function ready(queue) return prefix .. 'ready:' .. queue end
local function later(queue) return prefix .. 'later:' .. queue end

-- The process `origin` sends a take for these queues right behind its commit. The others then look a little later, and
-- once for many items: they are only there to take over.
local origin, looking = '', {}
local HEAD_START = 0.25

local function line_up(queue, key, due)
  if due > now then
    call('ZADD', later(queue), due, key)
  else
    call('XADD', ready(queue), '*', 'key', key)
  end
  announce(queue, math.max(due - now, looking[queue] and HEAD_START or 0), looking[queue] and origin)
end

local function enqueue(queue, key, payload, due, attempts)
  local box = mailbox(queue, key)
  local n = call('HINCRBY', box, 'tail', 1)
  call('HSET', box, 'p' .. n, payload, 'd' .. n, due)
  call('HINCRBY', prefix .. 'backlog', queue, 1)
  if n == 1 then
    call('HSET', box, 'head', 1, 'attempts', attempts)
    line_up(queue, key, tonumber(due))
  end
end

local function drop_entry(queue, entry)
  call('XACK', ready(queue), GROUP, entry)
  call('XDEL', ready(queue), entry)
end

-- A claim is {queue, key, token}; a plain lease is {'', name, token}. Queues' names arrive with a prefix, never empty.
local function holds(held)
  local queue, key, token = unpack(held)
  if queue == '' then return call('GET', prefix .. 'lease:' .. key) == token end
  return call('HGET', mailbox(queue, key), 'token') == token and (tonumber(call('ZSCORE', later(queue), key)) or 0) > now
end

local function unclaim(queue, key)
  local box = mailbox(queue, key)
  local entry, head, tail = unpack(call('HMGET', box, 'entry', 'head', 'tail'))
  drop_entry(queue, entry)
  call('ZREM', later(queue), key)
  call('HDEL', box, 'entry', 'token')
  return box, head, tail
end

local function finish(queue, key)
  local box, head, tail = unclaim(queue, key)
  call('HINCRBY', prefix .. 'backlog', queue, -1)
  if head == tail then return call('DEL', box) end
  call('HDEL', box, 'p' .. head, 'd' .. head)
  call('HSET', box, 'head', head + 1, 'attempts', 0)
  line_up(queue, key, tonumber(call('HGET', box, 'd' .. (head + 1))))
end

local function postpone(queue, key, payload, due)
  local box, head = unclaim(queue, key)
  call('HSET', box, 'p' .. head, payload, 'd' .. head, due, 'attempts', 0)
  line_up(queue, key, tonumber(due))
end

-- All processes read as one consumer: the token says who holds an entry, and there are no dead consumers to clear.
local function read_group(queue, count)
  local command = {'XREADGROUP', 'GROUP', GROUP, 'any', 'COUNT', count, 'STREAMS', ready(queue), '>'}
  local found = redis.pcall(unpack(command))
  if found and found.err then
    call('XGROUP', 'CREATE', ready(queue), GROUP, 0, 'MKSTREAM')
    found = call(unpack(command))
  end
  return found and found[1][2] or {}
end

function ops.take()
  local queue, limit, lease, token = arg(), number(), number(), arg()
  local claims = {}

  local function hand_out(key, entry)
    local box, own = mailbox(queue, key), token .. #claims
    call('HSET', box, 'entry', entry, 'token', own)
    call('ZADD', later(queue), now + lease, key)
    local payload = call('HGET', box, 'p' .. call('HGET', box, 'head'))
    claims[#claims + 1] = {key, own, payload, call('HINCRBY', box, 'attempts', 1)}
  end

  for _, key in ipairs(call('ZRANGE', later(queue), '-inf', now, 'BYSCORE', 'LIMIT', 0, limit + 500)) do
    local abandoned = call('HGET', mailbox(queue, key), 'entry')
    if not abandoned then
      call('ZREM', later(queue), key)
      call('XADD', ready(queue), '*', 'key', key)
    elseif #claims < limit then
      hand_out(key, abandoned)
    end
  end
  local wanted = limit - #claims
  local entries = wanted > 0 and read_group(queue, wanted) or {}
  for _, entry in ipairs(entries) do
    local id, key = entry[1], entry[2][2]
    local head, claimed = unpack(call('HMGET', mailbox(queue, key), 'head', 'entry'))
    if not head then
      drop_entry(queue, id) -- evicted, or deleted by hand
    elseif not claimed then -- a group that had to be made anew repeats the pending entries
      hand_out(key, id)
    end
  end
  if #entries == wanted then return {claims, '0'} end
  local soonest = call('ZRANGE', later(queue), 0, 0, 'WITHSCORES')[2]
  return {claims, soonest and tostring(soonest - now) or false}
end

function ops.acquire()
  return call('SET', prefix .. 'lease:' .. arg(), arg(), 'NX', 'PX', arg())
end

function ops.renew()
  local lease, renewed = number(), {}
  for i, held in ipairs(rows(3)) do
    renewed[i] = holds(held) and 1 or 0
    if renewed[i] == 1 and held[1] == '' then
      call('PEXPIRE', prefix .. 'lease:' .. held[2], math.ceil(lease * 1000), 'GT')
    elseif renewed[i] == 1 then
      call('ZADD', later(held[1]), 'GT', now + lease, held[2])
    end
  end
  return renewed
end

function ops.release()
  channel = arg()
  local queue, key, token = arg(), arg(), arg()
  if not holds({queue, key, token}) then return end
  if queue == '' then return call('DEL', prefix .. 'lease:' .. key) end
  call('HINCRBY', (unclaim(queue, key)), 'attempts', -1)
  line_up(queue, key, 0)
end

function ops.load_item()
  channel = arg()
  enqueue(unpack(ARGV, cursor + 1))
end
