# Onceguard's settings. `onceguard check -c FILE` validates them.
listen: 127.0.0.1:8080
upstream: http://127.0.0.1:3000 # your service

# memory is for one gateway, and is lost on restart. Before you rely on it, use sqlite:PATH for one machine,
# or redis://HOST:PORT or postgresql://USER@HOST/DATABASE for many.
store: memory

# If a load balancer or nginx stands in front, list it, so that its X-Forwarded-* headers reach your service.
# trusted_proxies: [127.0.0.1]

# A JSON line for each request; - is standard output.
# access_log: access.log

# Metrics, a live page, and the API to resolve a key:
# admin:
#   listen: 127.0.0.1:8081
#   token: ${ONCEGUARD_ADMIN_TOKEN}

guards:
  # A POST or PATCH with an Idempotency-Key header runs once, and its repeats get the same reply for a day.
  - name: idempotency
    match: [POST /**, PATCH /**]
    mode: replay
    # Whoever sends the same caller and key gets the stored reply. If your users sign in by cookie, name it here.
    caller: header.Authorization|header.X-API-Key|none
    fingerprint: [method, host, path, query, body] # a repeat that differs in these is refused
    on_missing: pass # a request without a key runs unguarded
    # label: [json.order_id] # shown with the key, so that a person can tell which request it was
    # enforce: false # count and log repeats, and refuse nothing
