#pragma once

namespace wootz {

struct PrintOptions {
  /// Digits after the point. If negative, numbers have six significant digits instead.
  int precision = -1;
};

/// How `operator<<` prints arrays, in every thread.
PrintOptions get_printoptions();
void set_printoptions(PrintOptions options);

}  // namespace wootz
