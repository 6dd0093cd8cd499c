add_subdirectory(accounts)
add_subdirectory(epoll)
