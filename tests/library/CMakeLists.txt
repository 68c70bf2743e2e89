pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
onceguard_tests(library THREADED USES onceguard Boost::headers PkgConfig::httplib SQLite::SQLite3)
# These files are slow to compile, and a change to one rebuilds its whole batch.
set_target_properties(library_test PROPERTIES UNITY_BUILD_BATCH_SIZE 4)
set_source_files_properties(coroutine_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
