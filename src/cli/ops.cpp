#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "spec/describe.hpp"

namespace opvet {

int ops_command(const Arguments& arguments) {
  print(Stream::out, arguments.op.empty() ? describe_catalogue() : describe_op(op_named(arguments.op)));
  return kExitPassed;
}

}  // namespace opvet
