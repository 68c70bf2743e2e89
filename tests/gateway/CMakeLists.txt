onceguard_tests(gateway THREADED USES onceguard_gateway)
