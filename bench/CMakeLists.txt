add_executable(gesta-bench across.c baseline.c domain.c drive.c eventual.c main.c scratch.c tally.c
               workload.c)
target_link_libraries(gesta-bench PRIVATE gesta::gesta PkgConfig::GESTA_DEPS Threads::Threads m)

add_executable(gesta-relay relay.c)
target_link_libraries(gesta-relay PRIVATE Threads::Threads)
