# A PVH domain on a faked machine.
include(sources.cmake)
host_library(host_pvh ${PVH_SOURCES})
target_compile_options(host_pvh PUBLIC ${PVH_OPTIONS})

foreach(name access cr4 exit serial start vapic)
  host_test(${name})
  target_link_libraries(${name}_test PRIVATE host_pvh)
endforeach()
