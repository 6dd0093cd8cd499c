add_executable(signups signups.c)
target_link_libraries(signups PRIVATE accounts_domain)
target_include_directories(signups PRIVATE ../accounts)
