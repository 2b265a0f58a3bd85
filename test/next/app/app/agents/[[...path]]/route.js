import { perdure } from '../../../perdure.js';

export const { GET, POST, PUT, PATCH, DELETE, OPTIONS } = perdure;
