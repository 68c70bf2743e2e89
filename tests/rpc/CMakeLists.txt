# The service is that of the examples.
onceguard_tests(rpc USES onceguard Boost::headers payments_proto)
