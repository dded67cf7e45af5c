# Offers a target as xtape::NAME, in the build tree and once installed.
function(xtape_export target name)
  add_library(xtape::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  if(PROJECT_IS_TOP_LEVEL)
    install(TARGETS ${target} EXPORT xtape-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  else()
    set_target_properties(${target} PROPERTIES SYSTEM ON) # as once installed: no warnings from its headers
  endif()
endfunction()

# Shows a folder of headers to the target's users.
function(xtape_headers target folder)
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/${folder}>)
  if(PROJECT_IS_TOP_LEVEL)
    install(DIRECTORY ${folder}/ TYPE INCLUDE)
  endif()
endfunction()

# The static library xtape::NAME, as yet without sources. The other arguments are public dependencies.
function(xtape_empty_library name)
  add_library(xtape_${name} STATIC)
  target_compile_features(xtape_${name} PUBLIC cxx_std_20)
  target_compile_options(xtape_${name} PRIVATE -fno-semantic-interposition) # or -fPIC stops inlining
  # A library is a few large objects, of which a program should keep only the functions that it uses.
  target_compile_options(xtape_${name} PRIVATE -ffunction-sections -fdata-sections)
  target_link_options(xtape_${name} INTERFACE LINKER:--gc-sections)
  target_link_libraries(xtape_${name} PUBLIC ${ARGN})
  xtape_export(xtape_${name} ${name})
endfunction()

# The same from this folder's src/ and include/.
function(xtape_library name)
  xtape_empty_library(${name} ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
  target_sources(xtape_${name} PRIVATE ${sources})
  target_include_directories(xtape_${name} PRIVATE include src)
  xtape_headers(xtape_${name} include)
endfunction()

# Header-only libraries that xtape is compiled with and its users need not have.
function(xtape_compile_with target)
  foreach(library IN LISTS ARGN)
    target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:${library}>)
  endforeach()
endfunction()

# Links libraries, given by their paths, into only those programs that call the part of the target that uses them.
# It is one item, so that CMake cannot part the flags, and they reach none of the program's own libraries.
function(xtape_link_if_called target)
  set(item -Wl,--push-state,--as-needed)
  foreach(library IN LISTS ARGN)
    if(IS_ABSOLUTE ${library})
      cmake_path(GET library PARENT_PATH folder)
      target_link_directories(${target} INTERFACE ${folder}) # so that the program finds it when it runs
      set(library "\"${library}\"")
    endif()
    string(APPEND item " ${library}")
  endforeach()
  target_link_libraries(${target} INTERFACE "${item} -Wl,--pop-state")
endfunction()

# Gives the target's sources NAME.hpp, in which the string NAME holds the text of some files.
function(xtape_embed target name)
  set(all "")
  foreach(file IN LISTS ARGN)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    file(READ ${file} text)
    string(APPEND all "${text}")
  endforeach()
  file(CONFIGURE OUTPUT generated/${name}.hpp @ONLY CONTENT
       "#pragma once\ninline constexpr char @name@[] = R\"source(@all@)source\";\n")
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
endfunction()

# Names the packages that are lacking. A need is one of xtape's targets, or VARIABLE=package for what a search left
# in that variable.
function(xtape_find_lacking result)
  set(packages "")
  foreach(need IN LISTS ARGN)
    if(need MATCHES "^(.+)=(.+)$")
      if(NOT ${CMAKE_MATCH_1})
        list(APPEND packages ${CMAKE_MATCH_2})
      endif()
    elseif(NOT XTAPE_EXTRAS AND NOT TARGET xtape::${need})
      list(APPEND packages -DXTAPE_EXTRAS=ON)
    else()
      get_property(theirs GLOBAL PROPERTY xtape_${need}_lacks)
      list(APPEND packages ${theirs})
    endif()
  endforeach()
  list(REMOVE_DUPLICATES packages)
  set(${result} "${packages}" PARENT_SCOPE)
endfunction()

# Ends the folder's CMakeLists.txt with one line, if xtape::NAME lacks any of the needs.
macro(xtape_leave_out_unless name)
  xtape_find_lacking(lacking ${ARGN})
  if(lacking)
    set_property(GLOBAL PROPERTY xtape_${name}_lacks ${lacking})
    list(JOIN lacking ", " lacking)
    message(NOTICE "xtape::${name} is left out: it needs ${lacking}")
    return()
  endif()
endmacro()
