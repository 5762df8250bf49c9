-- Makes wrk send, in a cycle, the requests in a file: each is a line with its length, then its bytes.
local requests, last = {}, 0

function init(args)
  local file = assert(io.open(args[1], "rb"))
  for length in file:lines() do
    requests[#requests + 1] = file:read(tonumber(length))
  end
  io.write("loaded\n")
  io.flush()
end

function request()
  last = last % #requests + 1
  return requests[last]
end

function done(summary, latency)
  local errors = summary.errors
  print(summary.requests - errors.status, errors.status, errors.connect + errors.read + errors.write,
    latency:percentile(50), latency:percentile(99))
end
