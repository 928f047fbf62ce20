# What `cmake --install` and CPack make. docs/getting-started/install.md shows the layout.
set(documents share/doc/lockstep)
set(bundled_rpath "$ORIGIN/../lib/lockstep")

# Not install(TARGETS), which pads the build's RPATH with empty entries: they mean the current folder.
set_property(TARGET lockstep APPEND PROPERTY BUILD_RPATH "${bundled_rpath}")
install(PROGRAMS "$<TARGET_FILE:lockstep>" DESTINATION bin)
install(FILES LICENSE DESTINATION ${documents})
install(DIRECTORY docs/ DESTINATION ${documents})

# Libraries whose code is inside the program, by conda-forge's and by Debian's name.
set(conda_compiled_in cli11 libarchive msgpack-cxx pcre2 tomlplusplus)
set(debian_compiled_in libcli11-dev libarchive-dev libmsgpack-cxx-dev libpcre2-dev libtomlplusplus-dev)

cmake_path(GET curl_INCLUDE_DIR PARENT_PATH libraries_prefix)
if(IS_DIRECTORY "${libraries_prefix}/conda-meta")
    string(CONFIGURE [[
        set(installed "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}")
        file(RPATH_SET FILE "${installed}/bin/lockstep" NEW_RPATH "@bundled_rpath@")
        foreach(half runner workloads.so)
            if(EXISTS "${installed}/libexec/lockstep/lockstep-bench-${half}")
                file(RPATH_REMOVE FILE "${installed}/libexec/lockstep/lockstep-bench-${half}")
            endif()
        endforeach()
        execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND
            "@libraries_prefix@/bin/python" -I "@CMAKE_CURRENT_LIST_DIR@/bundle.py"
            --readelf "@CMAKE_READELF@" --strip "@CMAKE_STRIP@"
            "@libraries_prefix@" "${installed}" @conda_compiled_in@)
    ]] bundle @ONLY)
    install(CODE "${bundle}")
else()
    # A program built from a distribution's packages goes on using that distribution's libraries.
    foreach(package IN LISTS debian_compiled_in)
        install(FILES "${CMAKE_SYSROOT}/usr/share/doc/${package}/copyright"
                DESTINATION ${documents}/licenses/${package} OPTIONAL)
    endforeach()
endif()

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME "lockstep-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_PACKAGE_CHECKSUM SHA256)
include(CPack)
