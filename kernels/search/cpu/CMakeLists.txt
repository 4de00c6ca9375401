target_sources(kernels-search PRIVATE isa.c isa_portable.c run.c scan.c shortlist.c winners.c)

# Only these two files may hold wider instructions; isa.c asks the processor before it hands them out.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  target_sources(kernels-search PRIVATE isa_avx2.c isa_avx512.c)
  set_source_files_properties(isa_avx2.c TARGET_DIRECTORY kernels-search PROPERTIES COMPILE_OPTIONS "-mavx2")
  set_source_files_properties(isa_avx512.c TARGET_DIRECTORY kernels-search
    PROPERTIES COMPILE_OPTIONS "-mavx512f;-mavx512bw;-mavx512vnni")
endif()
