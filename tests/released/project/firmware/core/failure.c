#include "failure.h"

struct failure failure;
