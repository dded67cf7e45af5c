# Offers a target as xtape::NAME, with this folder's headers, in the build tree and once installed.
function(xtape_export target name)
  add_library(xtape::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  if(PROJECT_IS_TOP_LEVEL)
    install(TARGETS ${target} EXPORT xtape-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
    install(DIRECTORY include/ TYPE INCLUDE)
  else()
    set_target_properties(${target} PROPERTIES SYSTEM ON) # as once installed: no warnings from its headers
  endif()
endfunction()

# The library xtape::NAME from this folder's src/ and include/. The other arguments are public dependencies.
function(xtape_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
  add_library(xtape_${name} STATIC ${sources})
  target_include_directories(xtape_${name} PRIVATE include src)
  target_compile_features(xtape_${name} PUBLIC cxx_std_20)
  target_compile_options(xtape_${name} PRIVATE -fno-semantic-interposition) # or -fPIC stops inlining
  # A library is a few large objects, of which a program should keep only the functions that it uses.
  target_compile_options(xtape_${name} PRIVATE -ffunction-sections -fdata-sections)
  target_link_options(xtape_${name} INTERFACE LINKER:--gc-sections)
  target_link_libraries(xtape_${name} PUBLIC ${ARGN})
  xtape_export(xtape_${name} ${name})
endfunction()

# Header-only libraries that xtape is compiled with and its users need not have.
function(xtape_compile_with target)
  foreach(library IN LISTS ARGN)
    target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:${library}>)
  endforeach()
endfunction()
