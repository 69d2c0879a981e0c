#include <fmt/format.h>

#define ZLIB_CONST
#include <zlib.h>

#include <deque>
#include <optional>

#include "core/error.h"
#include "core/threads.h"
#include "io/disk.h"
#include "io/npy.h"
#include "io/saving.h"
#include "io/zip_source.h"

namespace wootz::io {
namespace {

// Each piece starts with an empty window of 32 KiB, which costs little at this size.
constexpr size_t kDeflatePiece = 256 << 10;
// More than the headers of a member usually take, besides its name.
constexpr size_t kMemberOverhead = 512;
// The first day that the format has, as NumPy writes, so that equal arrays give equal files.
constexpr uint16_t kDosDate = 1 << 5 | 1;

// A run of deflate blocks that ends on a whole byte, so that the next piece can follow it.
std::string deflated(std::string_view piece, bool last) {
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY) !=
      Z_OK) {
    throw std::bad_alloc();
  }
  const std::unique_ptr<z_stream, decltype(&deflateEnd)> end(&stream, deflateEnd);
  constexpr size_t kFlushBytes = 16;
  std::string output(deflateBound(&stream, piece.size()) + kFlushBytes, '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(piece.data());
  stream.avail_in = piece.size();
  stream.next_out = reinterpret_cast<Bytef*>(output.data());
  stream.avail_out = output.size();
  deflate(&stream, last ? Z_FINISH : Z_SYNC_FLUSH);
  return output.substr(0, stream.total_out);
}

// One array as a member. It holds bytes only while libzip copies them. libzip would compress on
// one thread, so a compressed member is handed over ready made.
class MemberSource final : public ZipSource {
 public:
  MemberSource(std::exception_ptr& failure, array a, bool compressed)
      : ZipSource(failure), array_(std::move(a)), compressed_(compressed) {}

 private:
  int64_t serve(zip_source_cmd_t command, void* data, uint64_t bytes) override {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_READABLE;
      case ZIP_SOURCE_STAT:
        if (stat_.valid == 0) prepare();
        *static_cast<zip_stat_t*>(data) = stat_;
        return sizeof stat_;
      case ZIP_SOURCE_READ: {
        while (!pieces_.empty() && pieces_.front().empty()) pieces_.pop_front();
        if (pieces_.empty()) return 0;
        const size_t copied = pieces_.front().copy(static_cast<char*>(data), bytes);
        pieces_.front().remove_prefix(copied);
        return copied;
      }
      case ZIP_SOURCE_CLOSE:
        elements_.reset();
        packed_.clear();
        return 0;
      default:
        return 0;
    }
  }

  void prepare() {
    std::tie(header_, array_) = npy_parts(array_);
    const std::string_view elements = elements_.emplace(array_).view();
    pieces_ = {header_};
    for (size_t at = 0; at < elements.size(); at += kDeflatePiece) {
      pieces_.push_back(elements.substr(at, kDeflatePiece));
    }
    stat_.size = header_.size() + elements.size();
    if (compressed_) compress();
    stat_.valid |= ZIP_STAT_SIZE;
  }

  void compress() {
    packed_.resize(pieces_.size());
    std::vector<uLong> checksums(pieces_.size());
    parallel_for(pieces_.size(), [&](size_t i, int /*thread*/) {
      packed_[i] = deflated(pieces_[i], i + 1 == pieces_.size());
      checksums[i] = crc32(0, reinterpret_cast<const Bytef*>(pieces_[i].data()), pieces_[i].size());
    });
    for (size_t i = 0; i < pieces_.size(); ++i) {
      stat_.crc = crc32_combine(stat_.crc, checksums[i], pieces_[i].size());
      stat_.comp_size += packed_[i].size();
      pieces_[i] = packed_[i];
    }
    stat_.comp_method = ZIP_CM_DEFLATE;
    stat_.valid = ZIP_STAT_CRC | ZIP_STAT_COMP_SIZE | ZIP_STAT_COMP_METHOD;
  }

  array array_;
  bool compressed_;
  zip_stat_t stat_{};
  std::string header_;
  std::optional<HostBytes> elements_;
  std::vector<std::string> packed_;
  std::deque<std::string_view> pieces_;  // What libzip has yet to read.
};

// An empty file, for libzip to write a new archive to.
class ArchiveSink final : public ZipSource {
 public:
  ArchiveSink(std::exception_ptr& failure, Writer& file) : ZipSource(failure), output_(file) {}

 private:
  int64_t serve(zip_source_cmd_t command, void* data, uint64_t bytes) override {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_STAT:
        return sizeof(zip_stat_t);
      case ZIP_SOURCE_WRITE:
        output_.append({static_cast<const char*>(data), bytes});
        size_ = std::max(size_, output_.position());
        return bytes;
      case ZIP_SOURCE_SEEK_WRITE: {
        const int64_t target =
            zip_source_seek_compute_offset(output_.position(), size_, data, bytes, nullptr);
        if (target < 0) return -1;
        output_.seek(target);
        return 0;
      }
      case ZIP_SOURCE_TELL_WRITE:
        return output_.position();
      case ZIP_SOURCE_REMOVE:  // libzip's way with no members. NumPy's is a bare end record.
        output_.append("PK\5\6" + std::string(18, '\0'));
        [[fallthrough]];
      case ZIP_SOURCE_COMMIT_WRITE:
        output_.flush();
        return 0;
      default:
        return 0;
    }
  }

  Output output_;
  uint64_t size_ = 0;
};

const char* op_name(bool compressed) { return compressed ? "savez_compressed" : "savez"; }

}  // namespace
}  // namespace wootz::io

namespace wootz {

void savez(io::Writer& file, const NamedArrays& arrays, bool compressed) {
  const char* op = io::op_name(compressed);
  io::eval_all(arrays);
  std::exception_ptr failure;
  io::ArchiveSink sink(failure, file);
  std::deque<io::MemberSource> members;
  std::string problem;
  io::ZipArchive zip = io::open_archive(sink, ZIP_TRUNCATE, problem);
  if (!zip) fail<std::runtime_error>(op, "Cannot start an archive: {}.", problem);

  uint64_t stored_bytes = 0;
  for (const auto& [name, a] : arrays) {
    const std::string member = name + ".npy";
    if (member.size() > UINT16_MAX || member.find('\0') != std::string::npos) {
      fail(op, "The name {:?} is too long, or has a null character.", name.substr(0, 80));
    }
    io::ZipSource::Handle source = members.emplace_back(failure, a, compressed).handle();
    const int64_t index = zip_file_add(zip.get(), member.c_str(), source.get(), ZIP_FL_ENC_UTF_8);
    if (index < 0) fail(op, "Cannot add {:?}: {}.", name, zip_strerror(zip.get()));
    std::ignore = source.release();
    zip_file_set_dostime(zip.get(), index, 0, io::kDosDate, 0);
    if (compressed) continue;
    zip_set_file_compression(zip.get(), index, ZIP_CM_STORE, 0);
    stored_bytes += a.nbytes() + 2 * member.size() + io::kMemberOverhead;
  }
  file.reserve(stored_bytes);
  if (zip_close(zip.get()) == 0) std::ignore = zip.release();
  if (failure) std::rethrow_exception(failure);
  if (zip) fail<std::runtime_error>(op, "Cannot write the archive: {}.", zip_strerror(zip.get()));
}

void savez(const std::string& file, const NamedArrays& arrays, bool compressed) {
  io::replace_file(io::op_name(compressed), file, ".npz",
                   [&](io::Writer& out) { savez(out, arrays, compressed); });
}

}  // namespace wootz
