// Says back what it is given.

export const result = inputs;
