#ifndef MODELC_HOST_CHILDPROCESS_H
#define MODELC_HOST_CHILDPROCESS_H

#include <string>
#include <vector>

namespace modelc::host {

struct ChildExit {
  /// Such as "crashed (Segmentation fault)". Empty if it ended by itself, with `status`.
  std::string accident;
  int status = 0;
};

/// Runs a program with this one's streams, and kills it after `seconds`. `words` start with its
/// name, which is searched for as a shell would.
ChildExit runChild(const std::vector<std::string> &words, unsigned seconds);

/// Continues as another program, whose exit status is this one's. It returns only if that cannot
/// start, with the reason.
std::string becomeProgram(const std::vector<std::string> &words);

} // namespace modelc::host

#endif // MODELC_HOST_CHILDPROCESS_H
