# In this order, each comes after those that it uses.
foreach(folder linalg mpi tables encoding images export model export/onnx recipes)
  add_subdirectory(${folder})
  cmake_path(GET folder FILENAME name)
  if(TARGET xtape::${name})
    target_link_libraries(xtape INTERFACE xtape::${name})
  endif()
endforeach()
