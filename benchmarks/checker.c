/* The obvious checker: libm's float function, its double function as the reference, and the ULP error.
 * Usage: checker FUNCTION STEP. It takes every STEPth run of 2^20 inputs, and prints the nanoseconds per input
 * with and without judging. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

static double ulp_error(float got, double reference) {
  if (isnan(reference)) return isnan(got) ? 0 : INFINITY;
  if (isinf((float)reference)) return got == (float)reference ? 0 : INFINITY;
  int exponent;
  if (fabs(frexp(reference, &exponent)) == 0.5) --exponent;
  if (exponent < -125 || reference == 0) exponent = -125;
  return fabs(ldexp(got - reference, 24 - exponent));
}

static double sweep(float (*tested)(float), double (*reference)(double), uint64_t step, double *worst) {
  double started = now(), sum = 0;
  uint64_t count = 0;
  for (uint64_t run = 0; run < 1 << 12; run += step) {
    for (uint32_t index = 0; index < 1 << 20; ++index, ++count) {
      uint32_t bits = (uint32_t)(run << 20) + index;
      float x;
      memcpy(&x, &bits, sizeof x);
      volatile float got = tested(x);
      if (!reference) continue;
      double error = ulp_error(got, reference(x));
      sum += error;
      if (error > *worst) *worst = error;
    }
  }
  if (isnan(sum)) abort();
  return (now() - started) / count;
}

int main(int argc, char **argv) {
  if (argc != 3) return 2;
  int which = !strcmp(argv[1], "expm1") ? 0 : !strcmp(argv[1], "log1p") ? 1 : 2;
  float (*tested[])(float) = {expm1f, log1pf, exp2f};
  double (*reference[])(double) = {expm1, log1p, exp2};
  double worst = 0, whole = sweep(tested[which], reference[which], atoi(argv[2]), &worst);
  printf("%f %f %f\n", whole, sweep(tested[which], NULL, atoi(argv[2]), &worst), worst);
}
