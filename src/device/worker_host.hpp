#pragma once

#include <sys/types.h>

#include <string>

#include "graph/graph.hpp"

namespace opvet {

// The descriptors that a worker starts with.
struct WorkerEnds {
  int output;
  int socket;
  int memory;
  int lifeline;
};

// A program that provides a device's workers itself, as the caller of the Python package does. Safe from any thread.
class WorkerHost {
 public:
  virtual ~WorkerHost() = default;

  // Whether each worker is a fork of the host. Otherwise the host answers on its own thread and keeps its own time, and
  // opvet can neither kill nor renew the worker.
  virtual bool forks() const = 0;
  // Gives the fork, which leads a process group, or else 0. Throws std::system_error.
  virtual pid_t start(const WorkerEnds& ends) = 0;
  // Waits for a fork that has been killed, and gives its status as waitpid does.
  virtual int reap(pid_t fork) = 0;
  // The host itself has ended while `kernel` ran on these inputs.
  virtual void report_death(const std::string& kernel, const Graph& graph, const Tensors& inputs) = 0;
};

}  // namespace opvet
