function ops.commit()
  channel, origin = arg(), arg()
  local done, memory = prefix .. 'commit:' .. arg(), arg()
  local fence, outcome, puts, enqueues, signals, appends = rows(3)[1], rows(3)[1], rows(4), rows(6), rows(1), {}
  for _, queue in ipairs(rows(1)) do looking[queue[1]] = true end
  for i = 1, number() do appends[i] = read_entry() end

  -- A repeat writes too, so that a WAIT after it covers the first try.
  if call('PEXPIRE', done, memory) == 1 then return end
  if fence and not holds(fence) then return {'lease', ''} end
  for _, put in ipairs(puts) do
    if put[4] ~= '' and tonumber(put[4]) ~= version_of(put[1]) then return {'conflict', put[1]} end
  end

  call('SET', done, 1, 'PX', memory)
  for _, put in ipairs(puts) do
    local key, value, life = unpack(put)
    -- Versions follow the clock, so that none repeats after a delete, or after a failover that lost some writes.
    if life == '0' then delete(key) else write(key, value, life, math.max(version_of(key) + 1, micros)) end
  end
  for _, entry in ipairs(appends) do append(entry) end
  if outcome and outcome[1] == 'finish' then
    finish(fence[1], fence[2])
  elseif outcome then
    postpone(fence[1], fence[2], outcome[2], outcome[3])
  end
  for _, item in ipairs(enqueues) do
    local queue, key, payload, due, dedupe, life = unpack(item)
    if life == '' or call('SET', prefix .. 'dedupe:' .. dedupe, 1, 'NX', 'PX', life) then
      enqueue(queue, key, payload, due, 0)
    end
  end
  for _, topic in ipairs(signals) do announce(topic[1], 'signal') end
end

ops.commit_even_if_full = ops.commit

-- The names of those commands, each given as one line, that this user may not run.
function ops.denied()
  local denied = {}
  for i = cursor + 1, #ARGV do
    local words = {}
    for word in ARGV[i]:gmatch('%S+') do words[#words + 1] = word end
    local known, allowed = pcall(redis.acl_check_cmd, unpack(words))
    if not (known and allowed) then denied[#denied + 1] = words[1] end
  end
  return denied
end

-- Redis refuses any script that may write while it is a replica, full, or unable to save.
function ops.ping() end

return ops[ARGV[1]]()
