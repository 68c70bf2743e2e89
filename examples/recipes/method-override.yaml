# For frameworks that take a POST with _method=DELETE for a DELETE. A pattern sees only the method on the wire,
# so this one has none, and covers POST too.
upstream: http://127.0.0.1:3000
store: memory
guards:
  - name: method-override
    match: /articles/{id}
    mode: window
    caller: cookie.session
    key:
      - lower(header.X-HTTP-Method-Override|form._method|query._method|method)
      - path
      - query
      - body
    ignore: [form._method, query._method]
