#pragma once

#include "cuda/device/mail.cuh"
#include "cuda/launcher.h"

namespace wootz::cuda {

/// Memory through which the blocks of one launch pass totals (device/mailbox.cuh). It may be
/// dropped once the kernel has been launched.
class Mailboxes {
 public:
  /// For `count` totals of at most `total_bytes` each, in whole words. The count may be 0.
  Mailboxes(Launcher& launcher, int64_t count, size_t total_bytes);

  const Mail& mail() const { return mail_; }

 private:
  Memory scratch_;
  Mail mail_{};
};

}  // namespace wootz::cuda
