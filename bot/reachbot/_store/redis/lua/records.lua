-- A record is a hash that Redis expires. `keys` lists them in order, and `expiry` says when to take each off that list.
local KEYS_IN_ORDER, EXPIRY = prefix .. 'keys', prefix .. 'expiry'

local function record(key) return prefix .. 'record:' .. key end

local function version_of(key)
  return tonumber(call('HGET', record(key), 'version')) or 0
end

local function delete(key)
  call('UNLINK', record(key))
  call('ZREM', KEYS_IN_ORDER, key)
  call('ZREM', EXPIRY, key)
end

-- `life` is in milliseconds, or empty for ever.
local function write(key, value, life, version)
  call('HSET', record(key), 'value', value, 'version', version)
  call('ZADD', KEYS_IN_ORDER, 0, key)
  if life == '' then
    call('PERSIST', record(key))
    call('ZREM', EXPIRY, key)
  else
    call('PEXPIRE', record(key), life)
    call('ZADD', EXPIRY, now + life / 1000, key)
  end
end

-- Returns what it found, and the key to go on after if there may be more.
function ops.list()
  local from, to, limit = arg(), arg(), math.min(number(), 500)
  local keys, found = call('ZRANGE', KEYS_IN_ORDER, from, to, 'BYLEX', 'LIMIT', 0, limit), {}
  for _, key in ipairs(keys) do
    local value, version = unpack(call('HMGET', record(key), 'value', 'version'))
    if value then found[#found + 1] = {key, value, version} end
  end
  return {found, #keys == limit and keys[limit]}
end

function ops.sweep()
  local expired = call('ZRANGE', EXPIRY, '-inf', now, 'BYSCORE', 'LIMIT', 0, 500)
  for _, key in ipairs(expired) do delete(key) end
  return #expired == 500
end

function ops.count()
  local key, amount, window = prefix .. 'counter:' .. arg(), arg(), arg()
  local total = call('INCRBY', key, amount)
  call('PEXPIRE', key, window, 'NX')
  return total
end

function ops.load_record()
  write(unpack(ARGV, cursor + 1))
end
