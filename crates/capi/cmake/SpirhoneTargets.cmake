# Defines Spirhone::static, Spirhone::shared and Spirhone::cli for files in the given folders, and lists
# those files in SPIRHONE_LIBRARIES and SPIRHONE_PROGRAMS. Further arguments go to each target.
function(spirhone_import include lib bin)
  set(static "${lib}/${CMAKE_STATIC_LIBRARY_PREFIX}spirhone_c${CMAKE_STATIC_LIBRARY_SUFFIX}")
  set(cli "${bin}/spirhone${CMAKE_EXECUTABLE_SUFFIX}")
  add_library(Spirhone::static STATIC IMPORTED ${ARGN})
  add_library(Spirhone::shared SHARED IMPORTED ${ARGN})
  add_executable(Spirhone::cli IMPORTED ${ARGN})

  # `system` is what Rust's standard library needs.
  if(WIN32)
    set(shared "${bin}/spirhone_c.dll")
    set(linked "${lib}/${CMAKE_IMPORT_LIBRARY_PREFIX}spirhone_c.dll${CMAKE_STATIC_LIBRARY_SUFFIX}")
    set_target_properties(Spirhone::shared PROPERTIES IMPORTED_IMPLIB "${linked}")
    set(programs "${cli}" "${shared}")
    set(system ntdll userenv ws2_32 dbghelp)
  else()
    set(shared "${lib}/libspirhone_c${CMAKE_SHARED_LIBRARY_SUFFIX}")
    set(linked "${shared}")
    set(programs "${cli}")
    set(system m ${CMAKE_DL_LIBS} pthread)
  endif()

  set_target_properties(Spirhone::static Spirhone::shared PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${include}")
  set_target_properties(Spirhone::static PROPERTIES
    IMPORTED_LOCATION "${static}" INTERFACE_LINK_LIBRARIES "${system}")
  set_target_properties(Spirhone::shared PROPERTIES IMPORTED_LOCATION "${shared}")
  set_target_properties(Spirhone::cli PROPERTIES IMPORTED_LOCATION "${cli}")
  set(SPIRHONE_LIBRARIES "${static}" "${linked}" PARENT_SCOPE)
  set(SPIRHONE_PROGRAMS "${programs}" PARENT_SCOPE)
  set(SPIRHONE_SYSTEM_LIBRARIES "${system}" PARENT_SCOPE)
endfunction()
