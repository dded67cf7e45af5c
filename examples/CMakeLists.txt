set(gaussian_process_needs linalg)
set(own_command_needs cli)
set(service_needs model)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  xtape_test_program(example_${name} ${source} ${${name}_needs})
endforeach()
