# Writes OUTPUT, which defines embedded_headers() of compiler.h from HEADERS: a list of files in
# src/ and include/, relative to ROOT.
set(rows "")
foreach(path IN LISTS HEADERS)
  file(READ ${ROOT}/${path} text)
  string(REGEX MATCH "/(.*)" below_folder ${path})
  string(APPEND rows "      {\"${CMAKE_MATCH_1}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"cuda/compiler.h\"

std::span<const wootz::cuda::Header> wootz::cuda::embedded_headers() {
  static constexpr Header kHeaders[] = {
${rows}  };
  return kHeaders;
}
")
