-- Keeps a sorted set whose scores are the times, in milliseconds, at which its members expire: docs/formats.md.
-- KEYS[1]: the set. ARGV[1]: what to do. The rest are that command's arguments.
local set, command = KEYS[1], ARGV[1]
local SCANNED, SCANNING = 'scanned', 'scanning'

local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

local function add(member, lifetime)
    redis.call('ZADD', set, 'GT', ('%d'):format(now + lifetime), member)
end

local function has(member)
    return redis.call('ZSCORE', set, member) ~= false
end

-- This write comes first, because a full Redis lets a script go on once it has written.
-- A heartbeat that has expired is a process that has died, so the last scan no longer covers its keys.
if redis.call('ZREMRANGEBYSCORE', set, '-inf', ('%d'):format(now)) > 0 then redis.call('ZREM', set, SCANNED) end

local answer = 0
if command == 'add' then -- members, each with its lifetime
    for i = 2, #ARGV, 2 do add(ARGV[i], ARGV[i + 1]) end
elseif command == 'remove' then -- a member
    redis.call('ZREM', set, ARGV[2])
elseif command == 'list' then -- a cursor, and a count
    answer = redis.call('ZSCAN', set, ARGV[2], 'COUNT', ARGV[3])
elseif command == 'is complete' then
    answer = has(SCANNED) and not has(SCANNING) and 1 or 0
elseif command == 'begin scan' and not has(SCANNED) and not has(SCANNING) then -- their two lifetimes
    add(SCANNED, ARGV[2])
    add(SCANNING, ARGV[3])
    answer = 1
end

local last = redis.call('ZRANGE', set, -1, -1, 'WITHSCORES')[2]
if last then redis.call('PEXPIREAT', set, ('%d'):format(tonumber(last))) end
return answer
