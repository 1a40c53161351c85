# What the tests here and the fuzzer are built from: all of kernel/pvh/ that takes a guest's input.
set(PVH_SOURCES access cr4 exit interface interrupt kvm memory mmio msr ports serial start
  vapic wait xen)
list(TRANSFORM PVH_SOURCES REPLACE ".+" "kernel/pvh/\\0.c")
list(APPEND PVH_SOURCES kernel/domain/cpuid.c kernel/domain/decode.c kernel/domain/queries.c
  kernel/domain/vcpu.c kernel/fpu.c kernel/mutex.c
  test/host/pvh/fakes.c test/host/pvh/machine.c)
set(PVH_OPTIONS "-iquote${CMAKE_CURRENT_LIST_DIR}/shadow")
