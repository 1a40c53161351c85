# PV domains on the model machine.
file(GLOB PV_SOURCES CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/kernel/pv/*.c")
list(FILTER PV_SOURCES EXCLUDE REGEX "/(build|offsets)\\.c$")
host_library(host_pv ${PV_SOURCES}
  kernel/domain/cpuid.c kernel/domain/domain.c kernel/domain/event.c kernel/fpu.c kernel/domain/hypercall.c
  kernel/mutex.c kernel/domain/runstate.c kernel/trap.c kernel/domain/vcpu.c
  kernel/domain/vcpu_ops.c kernel/domain/grant.c kernel/domain/io.c kernel/domain/decode.c
  kernel/domain/queries.c
  test/host/pv/guest_memory.c test/host/pv/fakes.c test/host/pv/machine.c)
target_compile_options(host_pv PUBLIC "-iquote${SHADOW}"
  -mno-red-zone -mgeneral-regs-only)
target_link_options(host_pv PUBLIC "-T${SHADOW}/sections.ld")
target_link_libraries(host_pv PUBLIC host_model PkgConfig::CHECK)

foreach(name hypercall crossing emulation)
  host_test(${name})
  target_link_libraries(${name}_test PRIVATE host_pv)
endforeach()
