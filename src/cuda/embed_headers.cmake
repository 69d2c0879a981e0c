# Writes OUTPUT, which defines embedded_headers() of compiler.h from HEADERS: a list of files,
# relative to ROOT.
set(rows "")
foreach(name IN LISTS HEADERS)
  file(READ ${ROOT}/${name} text)
  string(APPEND rows "      {\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"cuda/compiler.h\"

std::span<const wootz::cuda::Header> wootz::cuda::embedded_headers() {
  static constexpr Header kHeaders[] = {
${rows}  };
  return kHeaders;
}
")
