# libFuzzer's targets. They need Clang, so `scripts/thimble fuzz` builds them in a tree of their own.
get_directory_property(SANITIZERS DIRECTORY ../host DEFINITION SANITIZERS)
add_compile_options(${SANITIZERS} -O1 -fno-strict-aliasing)
add_link_options(${SANITIZERS} -fsanitize=fuzzer)

# Builds fuzz-NAME from NAME_fuzz.c and the sources, whose branches guide the search.
function(fuzzer name)
  list(TRANSFORM ARGN PREPEND "${PROJECT_SOURCE_DIR}/")
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  string(REPLACE "-" "_" file ${name}_fuzz.c)
  add_executable(fuzz-${name} EXCLUDE_FROM_ALL ${file} fuzz.c ${sources})
  target_compile_options(fuzz-${name} PRIVATE -fsanitize=fuzzer-no-link)
endfunction()

fuzzer(acpi boot/acpi.c)
fuzzer(config kernel/config/*.c kernel/lib/format.c scripts/host/config/show.c)
fuzzer(decode kernel/domain/decode.c)
fuzzer(device-path boot/device_path.c)
fuzzer(elf kernel/config/elf.c kernel/config/plan.c kernel/lib/format.c)
fuzzer(memory-map boot/memory_map.c)
fuzzer(tables mm/*.c)

include(../host/pvh/sources.cmake)
fuzzer(pvh ${PVH_SOURCES} kernel/lib/format.c)
target_compile_options(fuzz-pvh PRIVATE ${PVH_OPTIONS})

include(../host/io/sources.cmake)
fuzzer(rings ${IO_SOURCES} kernel/lib/format.c)
fuzzer(store ${IO_SOURCES} kernel/lib/format.c)

add_library(fuzz_model OBJECT EXCLUDE_FROM_ALL
  ../model/audit.c ../model/world.c ../../scripts/host/tlb_model/machine.c
  ../../scripts/host/tlb_model/tlb_cache.c)
target_link_libraries(fuzz-tables PRIVATE fuzz_model)
# Tracing comparisons would take half its time, and requests have no magic numbers to find.
target_compile_options(fuzz-tables PRIVATE $<$<C_COMPILER_ID:Clang>:-fno-sanitize-coverage=trace-cmp>)
