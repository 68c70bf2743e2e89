onceguard_tests(jwks THREADED USES onceguard_jwks)
