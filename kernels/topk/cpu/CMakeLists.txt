target_sources(kernels-objects PRIVATE
  candidates.c guess.c isa.c isa_portable.c logits.c plan.c result.c row.c scan.c select.c short_rows.c)

# Only these two files may hold wider instructions; isa.c asks the processor before it hands them out.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  target_sources(kernels-objects PRIVATE isa_avx2.c isa_avx512.c)
  set_source_files_properties(isa_avx2.c TARGET_DIRECTORY kernels-objects
    PROPERTIES COMPILE_OPTIONS "-mavx2;-mpopcnt")
  set_source_files_properties(isa_avx512.c TARGET_DIRECTORY kernels-objects
    PROPERTIES COMPILE_OPTIONS "-mavx512f;-mavx512bw;-mpopcnt")
endif()
