pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
onceguard_tests(library THREADED USES onceguard Boost::headers PkgConfig::httplib SQLite::SQLite3)
