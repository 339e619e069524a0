/* Linked before and after the user's files, so that their static variables lie between its two copies. */
long EDGE_DATA = 1, EDGE_ZEROS = 0;
