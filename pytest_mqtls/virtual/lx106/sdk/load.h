/* Takes the commands that describe the image, the board and the model, and makes the chip. */
#ifndef MQTLS_LOAD_H
#define MQTLS_LOAD_H

void load_and_create_chip(void);
/* Each watched function is a clue once in each boot. */
void load_forget_watched_calls(void);

#endif
