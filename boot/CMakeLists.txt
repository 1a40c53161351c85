# thimble.efi: all of boot/, kernel/, mm/, sched/ and lock/.
foreach(folder boot kernel mm sched lock)
  file(GLOB_RECURSE c_files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/${folder}/*.c")
  file(GLOB_RECURSE asm_files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/${folder}/*.asm")
  list(APPEND c_sources ${c_files})
  list(APPEND asm_sources ${asm_files})
endforeach()
file(GLOB_RECURSE includes CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/kernel/*.inc")

# Each offsets.c becomes an include file for the assembly, as kernel/offsets.h explains.
list(FILTER c_sources EXCLUDE REGEX "/offsets\\.c$")
function(add_offsets name source)
  set(output "${CMAKE_CURRENT_BINARY_DIR}/${name}.inc")
  add_library(${name} OBJECT "${PROJECT_SOURCE_DIR}/${source}")
  target_link_libraries(${name} freestanding)
  add_custom_command(OUTPUT "${output}"
    COMMAND "${CMAKE_COMMAND}" "-DOBJECT=$<TARGET_OBJECTS:${name}>" "-DOUTPUT=${output}"
      -P "${CMAKE_CURRENT_SOURCE_DIR}/offsets.cmake"
    DEPENDS ${name} "$<TARGET_OBJECTS:${name}>" offsets.cmake VERBATIM)
  set(offsets ${offsets} "${output}" PARENT_SCOPE)
endfunction()
add_offsets(offsets kernel/offsets.c)
add_offsets(pv_offsets kernel/pv/offsets.c)
set_source_files_properties(${asm_sources} PROPERTIES OBJECT_DEPENDS "${offsets};${includes}")

# A trace names each hypercall as the ABI's two enums do.
set(abi "${PROJECT_SOURCE_DIR}/kernel/abi/xen.h" "${PROJECT_SOURCE_DIR}/kernel/abi/thimble.h")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${abi})
execute_process(COMMAND "${CMAKE_COMMAND}" -E cat ${abi} OUTPUT_VARIABLE text)
string(REGEX REPLACE "/\\*[^*]*\\*+([^*/][^*]*\\*+)*/|//[^\n]*" "" text "${text}")
string(REGEX MATCHALL "[{,][ \t\n]*HC_[A-Za-z0-9_]+" calls "${text}")
list(TRANSFORM calls REPLACE "^[{,][ \t\n]*HC_" "")
list(JOIN calls ") X(" calls)
file(CONFIGURE OUTPUT hypercalls.h CONTENT "#define HYPERCALLS(X) X(${calls})\n")

set(script "${CMAKE_CURRENT_SOURCE_DIR}/image.ld")
add_executable(thimble ${c_sources} ${asm_sources} ${offsets})
set_target_properties(thimble PROPERTIES SUFFIX .elf LINK_DEPENDS "${script}")
target_include_directories(thimble PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(thimble freestanding)
target_compile_options(thimble PRIVATE
  "$<$<COMPILE_LANGUAGE:C>:-fpie;-fvisibility=hidden;-DVERSION=\"${PROJECT_VERSION}\">")
# No function may take over half of a thread's stack, since an overflow can hang without a word.
target_compile_options(thimble PRIVATE
  "$<$<COMPILE_LANG_AND_ID:C,GNU>:-Werror=frame-larger-than=8192>"
  "$<$<COMPILE_LANG_AND_ID:C,Clang>:-Wframe-larger-than=8192;-Werror=frame-larger-than>")
target_link_options(thimble PRIVATE -static-pie "-T${script}" LINKER:--hash-style=gnu
  LINKER:-z,norelro LINKER:-z,text)
add_custom_command(TARGET thimble POST_BUILD
  COMMAND "${CMAKE_OBJCOPY}" -O binary --set-section-flags .header=alloc,load,contents
    thimble.elf thimble.efi
  BYPRODUCTS thimble.efi VERBATIM)
