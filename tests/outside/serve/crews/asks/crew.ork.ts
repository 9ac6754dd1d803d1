const { response } = await tools.humanInput({ prompt: "Which city?" });

export const result = `Off to ${response}`;
