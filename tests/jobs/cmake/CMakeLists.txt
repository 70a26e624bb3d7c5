# A project that knows nothing of ringd.
cmake_minimum_required(VERSION 3.18)
project(sums C CXX Fortran)
find_package(MPI REQUIRED)
enable_testing()

foreach(binding F77_HEADER F90_MODULE F08_MODULE)
  if(NOT MPI_Fortran_HAVE_${binding})
    message(FATAL_ERROR "MPI has no ${binding}")
  endif()
endforeach()

function(add_sum name source language)
  add_executable(${name} ${source})
  target_link_libraries(${name} MPI::MPI_${language})
  add_test(NAME ${name} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 3
    ${MPIEXEC_PREFLAGS} $<TARGET_FILE:${name}> ${MPIEXEC_POSTFLAGS})
  set_tests_properties(${name} PROPERTIES PASS_REGULAR_EXPRESSION "sum 3" TIMEOUT 60)
endfunction()

add_sum(c ../guest.c C)
add_sum(cxx sum.cpp CXX)
foreach(binding header module f08)
  add_sum(${binding} sum.F90 Fortran)
  target_compile_definitions(${binding} PRIVATE WITH_${binding})
endforeach()
