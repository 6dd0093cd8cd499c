add_subdirectory(accounts)
add_subdirectory(epoll)
add_subdirectory(wallet)
add_subdirectory(orders)
