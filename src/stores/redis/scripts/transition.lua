-- The same rule as core/transition.cpp. docs/formats.md describes the record.
-- KEYS[1]: the key. ARGV[1]: the packed operation, and then a claim's label.
-- ARGV[2]: a claim's fingerprint, or a completion's reply. ARGV[3]: a claim's legacy fingerprint, if it has one.
-- Returns the verdict, the time, one number (a fence or a time left) and then a replayed reply or an inspected record.
-- It has no functions: Redis would build each anew, with all that it captures, for every call.
local CLAIM, RENEW, COMPLETE, RELEASE, INSPECT, EVICT, RESOLVE = 1, 2, 3, 4, 6, 7, 8
local LOCK, WINDOW, REPLAY = 1, 2, 3
local RUNNING, DONE, UNKNOWN = 1, 2, 3
local ACQUIRED, IN_PROGRESS, DUPLICATE, MISMATCH, REPLAYED = 1, 2, 3, 4, 5
local REPLY_UNAVAILABLE, IS_UNKNOWN, OK, LOST, LATE = 6, 7, 8, 9, 10
local PLAIN, LABELLED = 1, 2
local HEAD, HEAD_SIZE, FINGERPRINT_END = '>BBBBBc16I8I8I8I8I8', 61, 93
local ANSWER = '>BI8I8'

local key, payload, pack = KEYS[1], ARGV[2], struct.pack
local verb, claim_mode, retry_unknown, will_wait, expected_state, claimant, lease, claim_ttl, deadline, label_at =
    struct.unpack('>BBBBBc16I8I8I8', ARGV[1])
local clock = redis.call('TIME')
local now = clock[1] * 1000000 + clock[2]

if verb == CLAIM and deadline > 0 and now >= deadline then return pack(ANSWER, LATE, now, 0) end

local stored = redis.call('GET', key)
local format, mode, state, awaited, has_reply, owner, fence, began, lease_end, ttl, expires
local size -- of the stored record without its reply
if stored then
    if #stored >= HEAD_SIZE then
        format, mode, state, awaited, has_reply, owner, fence, began, lease_end, ttl, expires =
            struct.unpack(HEAD, stored)
    end
    size = mode == REPLAY and FINGERPRINT_END or HEAD_SIZE
    if format == LABELLED then
        size = size + 2 + (#stored >= size + 2 and struct.unpack('>I2', stored, size + 1) or 0)
    end
    local ours = (format == PLAIN or format == LABELLED) and mode >= LOCK and mode <= REPLAY and
        state >= RUNNING and state <= UNKNOWN and awaited <= 1 and
        (has_reply == 0 and #stored == size or has_reply == 1 and mode == REPLAY and state == DONE and #stored >= size)
    if not ours then
        return redis.error_reply('BADRECORD the key holds a record of a newer format, or something else')
    end
    if now >= expires then stored = false end
end

-- Each path that changes nothing returns. The others end with the record as it is to be, and their answer.
local verdict, number, after_head, reply, announce = OK, 0, nil, '', false
if verb == CLAIM then
    local replay = stored and mode == REPLAY and claim_mode == REPLAY
    if stored and state == RUNNING and owner == claimant then return pack(ANSWER, ACQUIRED, now, fence) end
    if replay then
        local first = stored:sub(HEAD_SIZE + 1, FINGERPRINT_END)
        if first ~= payload and (first ~= ARGV[3] or owner:sub(13) == 'OG02' or owner:sub(13) == 'OGR1') then
            return pack(ANSWER, MISMATCH, now, 0)
        end
    end
    if stored and state == RUNNING and now < lease_end then
        if will_wait == 0 or awaited == 1 then return pack(ANSWER, IN_PROGRESS, now, lease_end - now) end
        verdict, number, awaited = IN_PROGRESS, lease_end - now, 1
    elseif stored and not replay then
        return pack(ANSWER, DUPLICATE, now, expires - now)
    elseif stored and state == DONE then
        return pack(ANSWER, has_reply == 1 and REPLAYED or REPLY_UNAVAILABLE, now, 0) .. stored:sub(size + 1)
    elseif stored and retry_unknown == 0 then
        return pack(ANSWER, IS_UNKNOWN, now, 0)
    else
        fence = stored and math.max(now, fence + 1) or now
        mode, state, awaited, has_reply, owner = claim_mode, RUNNING, 0, 0, claimant
        format, began, lease_end, ttl, after_head = PLAIN, now, now + lease, claim_ttl, payload or ''
        if #ARGV[1] >= label_at then
            local label = ARGV[1]:sub(label_at)
            format, after_head = LABELLED, after_head .. pack('>I2', #label) .. label
        end
        verdict, number = ACQUIRED, fence
    end
else
    if not stored then return pack(ANSWER, LOST, now, 0) end
    local seen_state = state == RUNNING and now >= lease_end and UNKNOWN or state
    if verb == INSPECT then
        return pack(ANSWER, OK, now, 0) .. stored:sub(1, size + 4) -- with the start of its reply
    end
    if owner ~= claimant or verb == RENEW and state ~= RUNNING then return pack(ANSWER, LOST, now, 0) end
    if verb == EVICT or verb == RESOLVE then
        if expected_state == 0 then expected_state = verb == RESOLVE and UNKNOWN or seen_state end
        if seen_state ~= expected_state or verb == RESOLVE and (mode ~= REPLAY or seen_state == RUNNING) then
            return pack(ANSWER, LOST, now, 0)
        end
    elseif state == DONE then
        return pack(ANSWER, verb == COMPLETE and OK or LOST, now, 0)
    end
    if verb == RENEW then
        lease_end = now + lease
    elseif verb == RELEASE or verb == EVICT or (verb == COMPLETE and mode == LOCK) then
        state, expires = nil, now
    elseif verb == COMPLETE or verb == RESOLVE then
        state, expires = DONE, (mode == WINDOW and began or now) + ttl
        if mode == REPLAY then has_reply, reply = payload and 1 or 0, payload or '' end
        if verb == RESOLVE then owner = string.char((owner:byte() + 1) % 256) .. owner:sub(2) end
    elseif mode == LOCK or state == UNKNOWN then
        return pack(ANSWER, OK, now, 0)
    else
        state = UNKNOWN
        if mode == REPLAY then expires = now + ttl end
    end
    if verb ~= RENEW then announce, awaited = awaited == 1, 0 end
end

if state == RUNNING then
    expires = mode == LOCK and lease_end or mode == WINDOW and math.max(lease_end, began + ttl) or lease_end + ttl
end
if expires > now then
    local record = pack(HEAD, format, mode, state, awaited, has_reply, owner, fence, began, lease_end, ttl, expires) ..
        (after_head or stored:sub(HEAD_SIZE + 1, size)) .. reply
    local expiry = ('%d'):format((expires + 999) / 1000) -- rounded up
    -- A full Redis refuses SET, unless the script has written already. Only a new key should be refused.
    local failure = redis.pcall('SET', key, record, 'PXAT', expiry).err
    if failure then
        if stored and failure:find('OOM') then redis.call('PEXPIREAT', key, expiry) end
        redis.call('SET', key, record, 'PXAT', expiry)
    end
else
    redis.call('DEL', key)
end
-- An ACL may deny this. Waiters then wake at the lease's end, and the settlement still stands.
if announce then redis.pcall('PUBLISH', key, '') end
return pack(ANSWER, verdict, now, number)
