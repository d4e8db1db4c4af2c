"""One file for each way to judge a response, with the prompts that irisaudit ships."""
