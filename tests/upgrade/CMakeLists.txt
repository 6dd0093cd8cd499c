add_executable(upgrade-format1 format1.c bank.c)
target_link_libraries(upgrade-format1 gesta_test_support)
set_target_properties(upgrade-format1 PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_server_test(upgrade-format1 $<TARGET_FILE:upgrade-format1>)

# Compiled only so that it stays fit for record.sh.
add_library(upgrade-write OBJECT write.c)
target_link_libraries(upgrade-write gesta::gesta)
