find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind 3.1 CONFIG REQUIRED)

# The build tree holds an importable package: PYTHONPATH=build/python.
set(package ${CMAKE_CURRENT_BINARY_DIR}/wootz)
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/wootz wootz/*.py)
foreach(module ${modules})
  cmake_path(GET module PARENT_PATH folder)
  file(MAKE_DIRECTORY ${package}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/wootz/${module} ${package}/${module}
    SYMBOLIC COPY_ON_ERROR)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(wootz_python NB_DOMAIN wootz NB_SUPPRESS_WARNINGS NOSTRIP ${sources})
set_target_properties(wootz_python PROPERTIES OUTPUT_NAME core LIBRARY_OUTPUT_DIRECTORY ${package})
target_link_libraries(wootz_python PRIVATE wootz::wootz fmt::fmt)

nanobind_add_stub(wootz_stubs MODULE wootz.core RECURSIVE
  OUTPUT_PATH ${package} OUTPUT ${package}/core/__init__.pyi MARKER_FILE ${package}/py.typed
  PATTERN_FILE ${CMAKE_CURRENT_SOURCE_DIR}/stubs.pattern
  PYTHON_PATH ${CMAKE_CURRENT_BINARY_DIR} DEPENDS wootz_python)

# The wheel takes the .py files from the source tree.
if(SKBUILD)
  install(TARGETS wootz_python LIBRARY DESTINATION wootz)
  install(DIRECTORY ${package}/core DESTINATION wootz)
  install(FILES ${package}/py.typed DESTINATION wootz)
endif()
