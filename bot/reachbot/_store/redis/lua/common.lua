-- These files are joined into one script. ARGV holds an operation's name, the tenant's key prefix, then its arguments.
-- Redis does not roll a script back, so an operation checks everything before its first write.
local call, prefix, ops = redis.call, ARGV[2], {}
local clock = call('TIME')
local micros = clock[1] * 1000000 + clock[2]
local now = micros / 1000000

local cursor = 2
local function arg()
  cursor = cursor + 1
  return ARGV[cursor]
end

local function number()
  return tonumber(arg())
end

-- A count, then that many rows of `width` arguments.
local function rows(width)
  local found = {}
  for i = 1, number() do
    found[i] = {unpack(ARGV, cursor + 1, cursor + width)}
    cursor = cursor + width
  end
  return found
end

-- Tell every process that a queue is ready in so many seconds, or of a topic's signal. `but` is one to leave out.
local channel
local function announce(name, news, but)
  call('PUBLISH', channel, prefix .. name .. ':' .. news .. ':' .. (but or ''))
end
