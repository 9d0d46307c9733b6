#pragma once

// libm's last bits differ between machines. These use only operations that IEEE 754 fixes, and are good to a few
// roundings.
namespace opvet {

double portable_log(double x);  // for finite x > 0
double portable_exp(double x);  // for |x| < 750

}  // namespace opvet
