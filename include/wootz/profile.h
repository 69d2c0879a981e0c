#pragma once

#include <memory>
#include <string>
#include <vector>

#include "wootz/device.h"

namespace wootz {

/// One stage that ran.
struct StageRecord {
  std::string kind;  ///< "map", "reduce", "rows", "scan", "gather", "scatter", "sort" or "routine".
  std::vector<std::string> ops;  ///< What it computed, in order.
  Device device;
  int64_t bytes_moved = 0;  ///< The distinct elements read, plus those written.
  double start = 0;         ///< Seconds since the profile began.
  double seconds = 0;
};

/// Records the stages that any thread runs between its construction and `stop`. While it records,
/// each GPU stage is waited for, so that its time is its own.
class Profile {
 public:
  Profile();
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;
  ~Profile();

  void stop();
  std::vector<StageRecord> stages() const;
  /// One line per stage, and the totals.
  std::string table() const;
  /// The stages in the Trace Event format, which Perfetto opens.
  std::string trace() const;

  struct Recording;

 private:
  std::shared_ptr<Recording> recording_;
};

}  // namespace wootz
