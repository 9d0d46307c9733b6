#include "cli/commands/commands.hpp"
#include "cli/terminal/console.hpp"
#include "spec/describe/describe.hpp"

namespace opvet {

int ops_command(const Arguments& arguments) {
  const OpTier tier = arguments.primitives ? OpTier::primitive : OpTier::catalogue;
  print(Stream::out, arguments.op.empty() ? describe_tier(tier) : describe_op(op_named(arguments.op)));
  return kExitPassed;
}

}  // namespace opvet
