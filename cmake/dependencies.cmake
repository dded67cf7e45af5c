# The framework's libraries. Each is the parent project's if it has one, else the system's, else fetched.
include(FetchContent)

# Unless `target` exists or the package is found, leaves the pinned source in <name>_SOURCE_DIR. Its own CMake
# files are not run: they would add their tests, shared libraries and install rules to the project.
macro(xtape_find_or_fetch name target url sha256)
  if(NOT TARGET ${target})
    FetchContent_Declare(${name} URL ${url} URL_HASH SHA256=${sha256} SOURCE_SUBDIR none ${ARGN})
    FetchContent_MakeAvailable(${name})
  endif()
endmacro()

# Makes `target` of a fetched library's headers and any sources, to be installed with xtape.
function(xtape_fetched_library name target headers)
  if(ARGN)
    add_library(xtape_${name} STATIC ${ARGN})
    target_include_directories(xtape_${name} PRIVATE ${headers})
    target_compile_options(xtape_${name} PRIVATE -w -ffunction-sections -fdata-sections)
    set_target_properties(xtape_${name} PROPERTIES UNITY_BUILD OFF)
  else()
    add_library(xtape_${name} INTERFACE)
  endif()
  target_include_directories(xtape_${name} SYSTEM INTERFACE $<BUILD_INTERFACE:${headers}>)
  add_library(${target} ALIAS xtape_${name})
  xtape_export(xtape_${name} ${name})
endfunction()

# The same for a library that xtape's own headers include, so that the users of an install need it too.
function(xtape_fetched_public_library name target headers)
  xtape_fetched_library(${ARGV})
  set(destination ${CMAKE_INSTALL_INCLUDEDIR}/xtape/fetched)
  target_include_directories(xtape_${name} INTERFACE $<INSTALL_INTERFACE:${destination}>)
  if(PROJECT_IS_TOP_LEVEL)
    install(DIRECTORY ${headers}/ DESTINATION ${destination})
  endif()
endfunction()

find_package(Threads REQUIRED)

# The last release that clang 14 can compile.
xtape_find_or_fetch(xtensor xtensor https://github.com/xtensor-stack/xtensor/archive/0.26.0.tar.gz
                    f5f42267d850f781d71097b50567a480a82cd6875a5ec3e6238555e0ef987dc6 FIND_PACKAGE_ARGS 0.24 GLOBAL)
if(NOT TARGET xtensor)
  # The system's xtl is not looked for, since it might not suit this xtensor.
  xtape_find_or_fetch(xtl xtl https://github.com/xtensor-stack/xtl/archive/0.8.2.tar.gz
                      8fb38d6a5856aab5740d2ccb3d791d289f648d4cc506b94a1338fe5fce100c11)
  if(NOT TARGET xtl)
    xtape_fetched_public_library(xtl xtl ${xtl_SOURCE_DIR}/include)
  endif()
  xtape_fetched_public_library(xtensor xtensor ${xtensor_SOURCE_DIR}/include)
  target_link_libraries(xtape_xtensor INTERFACE xtl)
endif()

xtape_find_or_fetch(fmt fmt::fmt https://github.com/fmtlib/fmt/archive/12.2.0.tar.gz
                    8b852bb5aa6e7d8564f9e81394055395dd1d1936d38dfd3a17792a02bebd7af0 FIND_PACKAGE_ARGS 9 GLOBAL)
if(NOT TARGET fmt::fmt)
  xtape_fetched_public_library(fmt fmt::fmt ${fmt_SOURCE_DIR}/include ${fmt_SOURCE_DIR}/src/format.cc)
  target_compile_features(xtape_fmt PUBLIC cxx_std_20)
endif()

xtape_find_or_fetch(xsimd xsimd https://github.com/xtensor-stack/xsimd/archive/13.2.0.tar.gz
                    edd8cd3d548c185adc70321c53c36df41abe64c1fe2c67bc6d93c3ecda82447a FIND_PACKAGE_ARGS)
if(NOT TARGET xsimd)
  xtape_fetched_library(xsimd xsimd ${xsimd_SOURCE_DIR}/include)
endif()

xtape_find_or_fetch(nlohmann_json nlohmann_json::nlohmann_json https://github.com/nlohmann/json/archive/v3.11.3.tar.gz
                    0d8ef5af7f9794e3263480193c491549b2ba6cc74bb018906202ada498a79406 FIND_PACKAGE_ARGS 3.11)
if(NOT TARGET nlohmann_json::nlohmann_json)
  xtape_fetched_library(json nlohmann_json::nlohmann_json ${nlohmann_json_SOURCE_DIR}/include)
endif()

xtape_find_or_fetch(ZLIB ZLIB::ZLIB https://github.com/madler/zlib/releases/download/v1.3.2/zlib-1.3.2.tar.gz
                    bb329a0a2cd0274d05519d61c667c062e06990d72e125ee2dfa8de64f0119d16 FIND_PACKAGE_ARGS GLOBAL)
if(NOT TARGET ZLIB::ZLIB)
  enable_language(C)
  file(GLOB zlib_sources ${zlib_SOURCE_DIR}/*.c)
  xtape_fetched_library(zlib ZLIB::ZLIB ${zlib_SOURCE_DIR} ${zlib_sources})
  target_compile_definitions(xtape_zlib PRIVATE HAVE_UNISTD_H)
endif()
