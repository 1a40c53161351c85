# Each NAME/checks.c is the program check-NAME, on the machines of the host tests.
if(NOT TARGET host_support)
  return()
endif()

function(exercise_checks name)
  add_executable(check-${name} EXCLUDE_FROM_ALL checks.c printed.c ${name}/checks.c)
  target_link_options(check-${name} PRIVATE LINKER:--wrap=print)
  target_link_libraries(check-${name} PRIVATE host_support ${ARGN})
endfunction()

exercise_checks(isolation host_model)
exercise_checks(flush host_model)
exercise_checks(hypercall host_pv)
target_link_options(check-hypercall PRIVATE LINKER:--wrap=mutex_wait)
exercise_checks(mmio host_pvh)
target_link_options(check-mmio PRIVATE LINKER:--wrap=decode)
exercise_checks(dirty host_pvh)
target_link_options(check-dirty PRIVATE LINKER:--wrap=hw_preempt_point,--wrap=map_entry)

# These sources call accesses.c at every access. The student's is there once it has been written.
function(interleave name)
  list(TRANSFORM ARGN PREPEND "${PROJECT_SOURCE_DIR}/")
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  target_sources(check-${name} PRIVATE accesses.c)
  if(sources)
    add_library(interleaved_${name} OBJECT EXCLUDE_FROM_ALL ${sources})
    target_compile_options(interleaved_${name} PRIVATE
      -fsanitize=thread -Wno-tsan -fno-strict-aliasing -O1 -fno-omit-frame-pointer)
    target_link_libraries(check-${name} PRIVATE interleaved_${name})
  endif()
endfunction()

exercise_checks(lock host_model)
interleave(lock lock/ticket.c lock/rwlock.c)
exercise_checks(ring)
target_sources(check-ring PRIVATE ring/back_end.c)
interleave(ring guest/lib/queue.c)

# The program results-NAME is the tool, with NAME/results.c wrapped around one of its functions.
function(exercise_results name tool function)
  get_target_property(folder ${tool} SOURCE_DIR)
  get_target_property(sources ${tool} SOURCES)
  list(TRANSFORM sources PREPEND "${folder}/" REGEX "^[^/$]")
  add_library(${name}_tool OBJECT EXCLUDE_FROM_ALL ${sources})
  set_target_properties(${name}_tool PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_compile_definitions(${name}_tool PUBLIC $<TARGET_PROPERTY:${tool},COMPILE_DEFINITIONS>)
  target_compile_options(${name}_tool PUBLIC $<TARGET_PROPERTY:${tool},COMPILE_OPTIONS>)

  # So that a crash names its line.
  target_compile_options(${name}_tool PUBLIC -fsanitize=address -fno-omit-frame-pointer)
  target_link_options(${name}_tool PUBLIC -fsanitize=address)

  add_executable(results-${name} EXCLUDE_FROM_ALL ${name}/results.c)
  target_link_libraries(results-${name} PRIVATE ${name}_tool
    $<TARGET_PROPERTY:${tool},LINK_LIBRARIES>)
  target_link_options(results-${name} PRIVATE LINKER:--wrap=${function})
endfunction()

exercise_results(scheduler thimble-sim report_json)
exercise_results(flush thimble-replay replay)
