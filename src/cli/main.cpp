#include <malloc.h>

#include <exception>
#include <new>

#include "base/process_limits.hpp"
#include "base/thread_pool.hpp"
#include "cli/commands/commands.hpp"
#include "cli/output/report_files.hpp"
#include "cli/terminal/console.hpp"
#include "cli/terminal/progress.hpp"
#include "store/archives/archive.hpp"

int main(int count, char** words) {
  using namespace opvet;
  prepare_hdf5();
  survive_closed_pipes();
  // Each of the oracle's samples frees and allocates the same buffers; keeping them saves a page fault for every page.
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  Arguments arguments;
  try {
    arguments = parse_arguments(count, words);
    if (arguments.run.jobs) set_thread_limit(*arguments.run.jobs);
    adjust_process_limits();
    return arguments.command(arguments);
  } catch (const std::bad_alloc&) {
    complain("out of memory");
  } catch (const std::exception& error) {
    complain(error.what());
  }
  set_earlier_reports_aside(arguments);
  return was_interrupted() ? kExitInterrupted : kExitUnable;
}
