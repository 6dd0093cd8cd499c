add_subdirectory(accounts)
