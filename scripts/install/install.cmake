# `cmake --install` and the Debian package. lib/thimble/ is laid out like a built checkout, so the
# launcher finds everything where it always does. It has no CMakeLists.txt, and so builds nothing.
set(home lib/thimble)
set(CMAKE_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

# The launcher and the lab, and the sources that they and a debugger read.
install(DIRECTORY boot guest kernel lock mm sched scripts DESTINATION ${home}
  REGEX "/(CMakeLists\\.txt|__pycache__|\\.mypy_cache|scripts/install|scripts/thimble)$" EXCLUDE)
install(PROGRAMS scripts/thimble DESTINATION ${home}/scripts)
install(PROGRAMS scripts/install/thimble DESTINATION bin)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION share/doc/thimble)
install(FILES LICENSE DESTINATION share/doc/thimble RENAME copyright)
install(DIRECTORY docs DESTINATION share/doc/thimble)

# What `grade --tree` builds a submission in. Everyone can read it, so it has no answers.
install(FILES CMakeLists.txt DESTINATION ${home}/source)
install(DIRECTORY boot exercises guest kernel lock mm sched scripts test DESTINATION ${home}/source
  REGEX "/(answers|[a-z_]*exercises\\.py|__pycache__|\\.mypy_cache)$" EXCLUDE)

# The lab's workloads are static, and some distributions have no static C library.
execute_process(COMMAND "${CMAKE_C_COMPILER}" -print-file-name=libc.a
  OUTPUT_VARIABLE static_libc OUTPUT_STRIP_TRAILING_WHITESPACE)
foreach(folder boot guest scripts scripts/sim scripts/host/replay)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target ${targets})
    get_target_property(type ${target} TYPE)
    get_target_property(on_demand ${target} EXCLUDE_FROM_ALL)
    if(type STREQUAL "EXECUTABLE" AND (NOT on_demand OR IS_ABSOLUTE "${static_libc}"))
      set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL OFF)
      # As plain files, so that nothing strips the symbols that a debugger needs.
      install(PROGRAMS "$<TARGET_FILE:${target}>" DESTINATION ${home}/build/${folder})
    endif()
  endforeach()
endforeach()
install(TARGETS thimble-plugin DESTINATION ${home}/build/scripts/host/plugin)
install(FILES "${PROJECT_BINARY_DIR}/boot/thimble.efi" DESTINATION ${home}/build/boot)
install(DIRECTORY "${PROJECT_BINARY_DIR}/generated" DESTINATION ${home}/build)

configure_file(scripts/install/thimble.1.in thimble.1 @ONLY)
add_custom_command(OUTPUT thimble.1.gz DEPENDS "${PROJECT_BINARY_DIR}/thimble.1" VERBATIM
  COMMAND gzip --best --no-name --keep --force thimble.1)
add_custom_target(manual ALL DEPENDS thimble.1.gz)
install(FILES "${PROJECT_BINARY_DIR}/thimble.1.gz" DESTINATION share/man/man1)

# The host's tools need no shared library but the C library that they were built against.
execute_process(COMMAND getconf GNU_LIBC_VERSION OUTPUT_VARIABLE libc ERROR_QUIET)
string(REGEX MATCH "[0-9]+\\.[0-9]+" libc "${libc}")
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "Thimble <thimble@example.invalid>" CACHE STRING "The .deb's maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "small x86-64 hypervisor for study and experiment")
set(CPACK_PACKAGE_DESCRIPTION "Runs Linux and bundled guests through Xen's paravirtual interface,
in QEMU or from a bootable disk image, and measures page-table isolation,
TLB flushing and scheduling.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE amd64)
set(CPACK_DEBIAN_PACKAGE_SECTION otherosfs)
set(CPACK_DEBIAN_PACKAGE_DEPENDS
  "libc6 (>= ${libc}), python3 (>= 3.9), qemu-system-x86, ovmf, mtools, gdisk")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS
  "python3-jinja2, python3-matplotlib, python3-scipy, python3-tqdm, binutils, lz4, lzop, zstd")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
  "gdb, bochs, bochs-term, vgabios, iperf3, rt-tests, redis-server, redis-tools, \
apache2-utils, dbench, e2fsprogs, fio, nginx, pbzip2, php-cli, stress-ng, \
bubblewrap, check, cmake, gcc, libc6-dev, nasm, ninja-build, pkg-config")
include(CPack)
