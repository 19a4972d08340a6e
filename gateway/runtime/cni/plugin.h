#pragma once

/* The CNI plugin: outgate with CNI_COMMAND set and no argument. Returns the exit status. */
int cni_main(void);
